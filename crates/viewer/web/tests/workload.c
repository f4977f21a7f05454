// A program with one known cause for each investigation. Usage: workload cpu|hang|network|io|leak|lock|timeout|spike [ARGUMENT]

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char block[65536];

static long cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void checksum(long ms) {
  for (long end = cpu_ms() + ms; cpu_ms() < end;) {
    for (volatile int round = 0; round < 200000; round++) continue;
  }
}

void parse_input(long ms) { checksum(ms); }
void write_output(void) { checksum(100); }

void *rebuild_index(void *unused) {
  checksum(400);
  return unused;
}

int wait_for_index(void) {
  pthread_t worker;
  return pthread_create(&worker, NULL, rebuild_index, NULL) || pthread_join(worker, NULL);
}

void send_heartbeat(int socket) { send(socket, block, 100, 0); }
void send_report(int socket) { send(socket, block, 1000, 0); }

int talk_to_itself(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr *any = (struct sockaddr *)&address;
  socklen_t size = sizeof address;
  int self = socket(AF_INET, SOCK_DGRAM, 0);
  if (bind(self, any, size) || getsockname(self, any, &size) || connect(self, any, size)) return 1;
  for (int round = 0; round < 25; round++) {
    (round % 5 ? send_heartbeat : send_report)(self);
    recv(self, block, sizeof block, 0);
  }
  return 0;
}

int save_cache(const char *path) {
  int file = open(path, O_WRONLY | O_CREAT, 0600);
  for (int round = 0; round < 32; round++) {
    if (write(file, block, sizeof block) < 0) return 1;
  }
  return fsync(file);
}

// Blocks this large are never left out by sampling.
void *remember_request(void) { return memset(malloc(100000), 1, 100000); }
void parse_request(void) { free(memset(malloc(200000), 1, 200000)); }

int serve_and_leak(void) {
  for (int round = 0; round < 120; round++) {
    parse_request();
    remember_request();
    usleep(10000);
  }
  return 0;
}

void compact_cache(void) { checksum(300); }

// Light work, then one slow request, which it logs. It goes on until the log is deleted.
int serve_with_spike(const char *path) {
  for (int round = 0; !access(path, F_OK); round++) {
    parse_input(2);
    usleep(20000);
    if (round != 50) continue;
    compact_cache();
    FILE *log = fopen(path, "a");
    if (!log || fputs("slow request\n", log) < 0 || fclose(log)) return 1;
  }
  return 0;
}

pthread_mutex_t document = PTHREAD_MUTEX_INITIALIZER;
void quick_save(void) { usleep(1000); }
void slow_save(void) { usleep(600000); }

void *save_often(void *unused) {
  for (int round = 0; round < 200; round++) {
    pthread_mutex_lock(&document);
    (round == 100 ? slow_save : quick_save)();
    pthread_mutex_unlock(&document);
    usleep(2000);
  }
  return unused;
}

// Very many short waits for a lock, and one long one.
int draw_frames(void) {
  pthread_t saver;
  if (pthread_create(&saver, NULL, save_often, NULL)) return 1;
  pthread_setname_np(saver, "saver");
  while (pthread_tryjoin_np(saver, NULL)) {
    pthread_mutex_lock(&document);
    pthread_mutex_unlock(&document);
    usleep(500);
  }
  return 0;
}

void *hold_document(void *unused) {
  pthread_mutex_lock(&document);
  pause();
  return unused;
}

// A wait for a lock that a timer ends.
int give_up_on_lock(void) {
  pthread_t holder;
  struct timespec deadline;
  if (pthread_create(&holder, NULL, hold_document, NULL)) return 1;
  pthread_setname_np(holder, "holder");
  while (!pthread_mutex_trylock(&document)) {
    pthread_mutex_unlock(&document);
    usleep(1000);
  }
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec++;
  return !pthread_mutex_timedlock(&document, &deadline);
}

int main(int count, char **arguments) {
  const char *mode = count > 1 ? arguments[1] : "";
  if (!strcmp(mode, "hang")) return wait_for_index();
  if (!strcmp(mode, "network")) return talk_to_itself();
  if (!strcmp(mode, "leak")) return serve_and_leak();
  if (!strcmp(mode, "lock")) return draw_frames();
  if (!strcmp(mode, "timeout")) return give_up_on_lock();
  if (count < 3) return 2;
  if (!strcmp(mode, "spike")) return serve_with_spike(arguments[2]);
  if (!strcmp(mode, "io")) return save_cache(arguments[2]);
  parse_input(atol(arguments[2]));
  write_output();
  return 0;
}
