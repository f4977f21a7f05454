// Two functions send packets through one helper, to a socket of the program's own on loopback.
#include <arpa/inet.h>
#include <sys/socket.h>

int channel;

void post(int bytes) {
  static char message[1024];
  send(channel, message, bytes, 0);
  recv(channel, message, bytes, 0);
}

void check_price(void) { post(900); }
void confirm(void) { post(64); }

void take_order(int items) {
  for (int item = 0; item < items; item++) check_price();
  confirm();
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t length = sizeof address;
  channel = socket(AF_INET, SOCK_DGRAM, 0);
  if (bind(channel, (struct sockaddr *)&address, length) || getsockname(channel, (struct sockaddr *)&address, &length) ||
      connect(channel, (struct sockaddr *)&address, length))
    return 1;
  for (int order = 1; order <= 20; order++) take_order(order);
}
