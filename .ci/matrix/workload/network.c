// Traffic on loopback. Each message is received before the next is sent, so that none are joined.
#include "workload.h"

#include <arpa/inet.h>

static char message[2048];

void connect_pair(int type, int port, int *client, int *server) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int yes = 1;
    *server = socket(AF_INET, type, 0);
    *client = socket(AF_INET, type, 0);
    setsockopt(*server, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    MUST(bind(*server, (void *)&address, sizeof address) == 0);
    if (type == SOCK_STREAM) MUST(listen(*server, 1) == 0);
    MUST(connect(*client, (void *)&address, sizeof address) == 0);
    if (type == SOCK_STREAM) MUST((*server = accept(*server, NULL, NULL)) >= 0);
}

KEEP void send_message(int socket, int bytes) { MUST(send(socket, message, bytes, 0) == bytes); }

KEEP void receive_message(int socket, int bytes) { MUST(recv(socket, message, sizeof message, 0) == bytes); }

static void talk(int type, int port, int bytes) {
    int client, server;
    connect_pair(type, port, &client, &server);
    EACH_ROUND {
        send_message(client, bytes);
        receive_message(server, bytes);
    }
}

void step_tcp(void) { talk(SOCK_STREAM, TCP_PORT, TCP_BYTES); }

void step_udp(void) { talk(SOCK_DGRAM, UDP_PORT, UDP_BYTES); }
