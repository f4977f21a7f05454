// Answers price quotes from a yield curve that a background thread keeps current.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>
#include <unistd.h>
static std::shared_mutex curve_mutex;
static std::mutex tally_mutex;
static std::vector<double> curve(64, 0.03);
static std::atomic<bool> stop;
static long tally;
__attribute__((noinline)) double fetch_tenor(int i) {
    usleep(1200); // one round trip to the market feed
    return 0.03 + i * 1e-4;
}
__attribute__((noinline)) void refresh_curve() {
    std::unique_lock<std::shared_mutex> g(curve_mutex);
    for (int i = 0; i < 64; i++) curve[i] = fetch_tenor(i);
}
__attribute__((noinline)) double price_bond(int years) {
    std::shared_lock<std::shared_mutex> g(curve_mutex);
    double sum = 0;
    for (int i = 0; i < 600; i++) sum += std::exp(-curve[i % 64] * years);
    return sum;
}
__attribute__((noinline)) void count_quote() {
    std::lock_guard<std::mutex> g(tally_mutex);
    tally++;
}
static void serve_desk() {
    volatile double last;
    for (int i = 0; i < 420; i++) {
        last = price_bond(1 + i % 30);
        count_quote();
        usleep(1000);
    }
}
int main() {
    std::thread market([] { while (!stop) { refresh_curve(); usleep(12000); } });
    std::thread health([] { while (!stop) usleep(100000); });
    std::vector<std::thread> desks;
    for (int i = 0; i < 5; i++) desks.emplace_back(serve_desk);
    for (auto &d : desks) d.join();
    stop = true;
    market.join();
    health.join();
    printf("%ld quotes\n", tally);
}
