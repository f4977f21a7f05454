// Hands occasional events to a pool of workers, with a watchdog and a timer beside them.
#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>
#include <semaphore.h>
#include <sys/timerfd.h>
#include <unistd.h>
static sem_t pending;
static std::mutex totals_mutex;
static std::atomic<bool> stop;
static unsigned long delivered, digest;
static int control[2];
__attribute__((noinline)) unsigned long sign_payload(unsigned long h) {
    for (int i = 0; i < 40000; i++) h = (h ^ (h >> 27)) * 1099511628211UL + i;
    return h;
}
static void delivery_worker() {
    while (sem_wait(&pending) == 0 && !stop) {
        unsigned long h = sign_payload(getpid());
        std::lock_guard<std::mutex> g(totals_mutex);
        delivered++;
        digest += h;
    }
}
static void watchdog() {
    while (!stop) {
        usleep(250000);
        std::lock_guard<std::mutex> g(totals_mutex);
        printf("%lu delivered\n", delivered);
    }
}
static void await_command() {
    char c;
    while (read(control[0], &c, 1) > 0) {}
}
int main() {
    if (pipe(control) || sem_init(&pending, 0, 0)) return 1;
    std::vector<std::thread> threads;
    for (int i = 0; i < 12; i++) threads.emplace_back(delivery_worker);
    threads.emplace_back(watchdog);
    threads.emplace_back(await_command);
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    itimerspec period{{0, 25000000}, {0, 25000000}};
    timerfd_settime(timer, 0, &period, nullptr);
    for (unsigned long ticks = 0, n; ticks < 140 && read(timer, &n, sizeof n) > 0; ticks += n)
        sem_post(&pending);
    stop = true;
    close(control[1]);
    for (int i = 0; i < 12; i++) sem_post(&pending);
    for (auto &t : threads) t.join();
}
