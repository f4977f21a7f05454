// Holds a launched .NET runtime until the recorder has turned its events on. The runtime loads this as a profiler,
// before any managed code runs, and unloads it when it declines to be one.
//
// The runtime's own way to wait, a `suspend` port, waits for ever once the recorder has gone. This waits only while a
// recorder keeps the connection open.

#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// As in src/dotnet/gate.rs.
#define PORT_VARIABLE "TRACEWELL_DOTNET_PORT"
#define KNOCK "TWL_GATE"

// For a recorder that is stopped.
#define PATIENCE_SECONDS 5
#define CORPROF_E_PROFILER_CANCEL_ACTIVATION ((int32_t)0x80131375)

static void wait_for_recorder(const char *port) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(port) >= sizeof address.sun_path) return;
    strcpy(address.sun_path, port);

    int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (channel < 0) return;
    if (connect(channel, (struct sockaddr *)&address, sizeof address) == 0 &&
        send(channel, KNOCK, strlen(KNOCK), MSG_NOSIGNAL) > 0) {
        struct pollfd closing = {.fd = channel, .events = POLLIN};
        while (poll(&closing, 1, PATIENCE_SECONDS * 1000) < 0 && errno == EINTR) {
        }
    }
    close(channel);
}

int32_t DllGetClassObject(const void *class_id, const void *interface_id, void **factory) {
    const char *port = getenv(PORT_VARIABLE);
    if (port) wait_for_recorder(port);
    *factory = NULL;
    return CORPROF_E_PROFILER_CANCEL_ACTIVATION;
}
