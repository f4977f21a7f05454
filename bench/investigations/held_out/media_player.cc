// A player whose decoder, mixer and control threads share three subsystems.
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
static std::mutex playlist_mutex, buffer_mutex, device_mutex, art_mutex;
static std::condition_variable art_wanted;
static long track, frames, played;
NOINLINE void fill_buffer() {
    std::lock_guard<std::mutex> a(playlist_mutex);
    usleep(400);
    std::lock_guard<std::mutex> b(buffer_mutex);
    frames += 1 + track;
}
NOINLINE void mix_period() {
    std::lock_guard<std::mutex> a(buffer_mutex);
    usleep(400);
    std::lock_guard<std::mutex> b(device_mutex);
    played = frames;
}
NOINLINE void switch_output() {
    std::lock_guard<std::mutex> a(device_mutex);
    usleep(150000); // reopening the device
    std::lock_guard<std::mutex> b(playlist_mutex);
    track++;
}
static void cover_art_worker() {
    std::unique_lock<std::mutex> g(art_mutex);
    art_wanted.wait(g, [] { return false; });
}
static void draw_clock() {
    for (int tick = 0;; tick++) {
        usleep(200000);
        fprintf(stderr, "\r%d", tick);
    }
}
int main() {
    for (int i = 0; i < 3; i++) std::thread(cover_art_worker).detach();
    std::thread(draw_clock).detach();
    std::thread decoder([] { for (int i = 0; i < 150; i++) { fill_buffer(); usleep(10000); } });
    std::thread mixer([] { for (int i = 0; i < 150; i++) { mix_period(); usleep(10000); } });
    std::thread control([] { usleep(700000); switch_output(); });
    decoder.join();
    mixer.join();
    control.join();
    _exit(0);
}
