// A client calls a service over TCP while another thread computes in the background.
#include "common.h"

struct sockaddr_in place = {AF_INET, 0x901f, {0x0100007f}};
KEEP void quote_price(void) { usleep(50000); }
void *index_in_background(void *_) {
    for (;;) WORK(1);
}
int main(void) {
    char byte = 0;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void *)&place, sizeof place), listen(listener, 4);
    if (!fork()) {
        close(client);
        int connection = accept(listener, 0, 0);
        while (read(connection, &byte, 1) > 0) quote_price(), write(connection, &byte, 1);
        _exit(0);
    }
    start(index_in_background, 0);
    connect(client, (void *)&place, sizeof place);
    REPEAT(40) write(client, &byte, 1), read(client, &byte, 1);
}
