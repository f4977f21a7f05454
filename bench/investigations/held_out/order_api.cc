// Twelve request handlers query a database process through a connection pool.
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
struct Backends {
    std::mutex m;
    std::condition_variable returned;
    std::vector<int> idle;
    NOINLINE int checkout() {
        std::unique_lock<std::mutex> g(m);
        returned.wait(g, [&] { return !idle.empty(); });
        int fd = idle.back();
        idle.pop_back();
        return fd;
    }
    NOINLINE void give_back(int fd) {
        std::lock_guard<std::mutex> g(m);
        idle.push_back(fd);
        returned.notify_one();
    }
} backends;
NOINLINE void run_query(int fd) {
    char row[128] = "select";
    if (write(fd, row, sizeof row) < 0 || read(fd, row, sizeof row) < 0) _exit(1);
}
NOINLINE void handle_order() {
    int fd = backends.checkout();
    run_query(fd);
    backends.give_back(fd);
}
static void database_session(int fd) {
    char row[128];
    while (read(fd, row, sizeof row) > 0) {
        usleep(4000);
        if (write(fd, row, sizeof row) < 0) break;
    }
    _exit(0);
}
int main() {
    const int connections = 2;
    for (int i = 0; i < connections; i++) {
        int s[2];
        socketpair(AF_UNIX, SOCK_SEQPACKET, 0, s);
        if (!fork()) database_session(s[1]);
        close(s[1]);
        backends.idle.push_back(s[0]);
    }
    std::vector<std::thread> handlers;
    for (int i = 0; i < 12; i++)
        handlers.emplace_back([] { for (int n = 0; n < 120; n++) { handle_order(); usleep(500); } });
    for (auto &h : handlers) h.join();
    for (int fd : backends.idle) shutdown(fd, SHUT_RDWR);
    while (wait(nullptr) > 0) {}
}
