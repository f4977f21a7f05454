// A small HTTP application server with one thread for each connection.
#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
NOINLINE static int load_stock_level(void) {
    for (int attempt = 0; attempt < 3; attempt++) {
        if (access("stock.override", R_OK) == 0) return 0;
        usleep(30000);
    }
    return 12;
}
NOINLINE static void *serve_client(void *arg) {
    int fd = (long)arg;
    char request[2048] = "";
    if (read(fd, request, sizeof request - 1) > 0) {
        int stock = strstr(request, "/product") ? load_stock_level() : 1;
        const char *reply = stock ? "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n" : "HTTP/1.0 410 Gone\r\n\r\n";
        send(fd, reply, strlen(reply), MSG_NOSIGNAL);
    }
    close(fd);
    return NULL;
}
int main(void) {
    struct sockaddr_in a = {AF_INET, htons(9102), {htonl(INADDR_LOOPBACK)}};
    int s = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(s, (void *)&a, sizeof a) || listen(s, 64)) return 1;
    for (long fd; (fd = accept(s, NULL, NULL)) >= 0;) {
        pthread_t t;
        pthread_create(&t, NULL, serve_client, (void *)fd);
        pthread_detach(t);
    }
}
