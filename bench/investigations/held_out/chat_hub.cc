// An HTTP endpoint that greets chat visitors, each of whom subscribes to room events.
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>
#include <arpa/inet.h>
#include <unistd.h>
#define NOINLINE __attribute__((noinline))
struct Visitor {
    std::vector<char> backlog;
    std::function<void(char)> on_event;
};
NOINLINE std::shared_ptr<Visitor> join_room() {
    auto v = std::make_shared<Visitor>();
    v->backlog.resize(40000, ' ');
    v->on_event = [v](char c) { v->backlog[0] = c; };
    return v;
}
NOINLINE std::string render_page(const Visitor &v) {
    std::string page(90000, '.');
    page[0] = v.backlog[0];
    return "HTTP/1.1 200 OK\r\nContent-Length: 200\r\n\r\n" + page.substr(0, 200);
}
static void serve(int fd) {
    char request[2048];
    while (read(fd, request, sizeof request) > 0) {
        auto v = join_room();
        v->on_event('j');
        std::string reply = render_page(*v);
        send(fd, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
    close(fd);
}
int main() {
    std::vector<int> dictionary(16 << 20, 1);
    sockaddr_in a{AF_INET, htons(8107), {htonl(INADDR_LOOPBACK)}};
    int s = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(s, (sockaddr *)&a, sizeof a) || listen(s, 16)) return 1;
    for (int fd; (fd = accept(s, nullptr, nullptr)) >= 0;) std::thread(serve, fd).detach();
    return dictionary[s];
}
