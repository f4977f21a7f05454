// Renders sparse map tiles on two threads.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#define NOINLINE __attribute__((noinline))
enum { WIDTH = 1024, ROWS = 10240 };
NOINLINE static unsigned *new_canvas(void) {
    return malloc(sizeof(unsigned) * WIDTH * ROWS);
}
NOINLINE static void draw_road(unsigned *canvas, unsigned tile) {
    for (unsigned y = 0; y < ROWS; y++)
        for (unsigned x = 0; x < 4; x++) canvas[y * WIDTH + (y / 16 + x) % WIDTH] = tile + y;
}
NOINLINE static unsigned encode_strip(const unsigned *canvas) {
    unsigned h = 0;
    for (unsigned y = 0; y < ROWS; y++) h = h * 31 + canvas[y * WIDTH + y / 16];
    return h;
}
NOINLINE static unsigned render_tile(unsigned tile) {
    unsigned *canvas = new_canvas();
    draw_road(canvas, tile);
    unsigned h = encode_strip(canvas);
    free(canvas);
    return h;
}
static void *tile_worker(void *arg) {
    unsigned h = 0;
    for (unsigned tile = 0; tile < 110; tile++) h ^= render_tile(tile);
    printf("%08x\n", h);
    return arg;
}
int main(void) {
    pthread_t t[2];
    for (int i = 0; i < 2; i++) pthread_create(&t[i], NULL, tile_worker, NULL);
    for (int i = 0; i < 2; i++) pthread_join(t[i], NULL);
}
