// Frees the image that each request decodes, and forgets its thumbnail.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *decode(void) { return memset(malloc(1000000), 1, 1000000); }
char *make_thumbnail(const char *image) { return memcpy(malloc(100000), image, 100000); }

void serve_request(void) {
  char *image = decode();
  make_thumbnail(image);
  free(image);
}

int main(void) {
  for (int request = 0; request < 200; request++) {
    serve_request();
    usleep(10000);
  }
}
