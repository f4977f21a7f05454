// A supervisor with two worker processes: one serves previews and one checks uploads.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
static char *previews[384];
static volatile long sink;
NOINLINE static void remember_preview(int id) {
    char **slot = &previews[id % 384];
    free(*slot);
    *slot = malloc(100000);
    memset(*slot, id, 100000);
}
NOINLINE static char *unpack_attachment(int id) {
    char *body = malloc(48000);
    memset(body, 'a' + id % 5, 48000);
    return body;
}
NOINLINE static int has_signature(const char *body) { return memchr(body, 'c', 64) == NULL; }
NOINLINE static int validate_upload(int id) {
    char *body = unpack_attachment(id);
    if (!has_signature(body)) return -1;
    sink += body[id];
    free(body);
    return 0;
}
static void preview_worker(void) {
    for (int tick = 0; tick < 900; tick++) {
        for (int i = 0; i < 4; i++) remember_preview(tick * 4 + i);
        usleep(5000);
    }
}
static void upload_worker(void) {
    int rejected = 0;
    for (int tick = 0; tick < 900; tick++) {
        for (int i = 0; i < 10; i++) rejected += validate_upload(tick * 10 + i) < 0;
        usleep(5000);
    }
    printf("%d rejected\n", rejected);
}
int main(void) {
    if (!fork()) { preview_worker(); return 0; }
    if (!fork()) { upload_worker(); return 0; }
    while (wait(NULL) > 0) {}
}
