// Freezes for a second: its autosave thread holds a lock while it waits for a slow helper process.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t document = PTHREAD_MUTEX_INITIALIZER;
pthread_barrier_t saving;

void upload(void) {
  FILE *helper = popen("sleep 1; echo saved", "r");
  fgetc(helper);
  pclose(helper);
}

void *autosave(void *unused) {
  pthread_setname_np(pthread_self(), "autosave");
  pthread_mutex_lock(&document);
  pthread_barrier_wait(&saving);
  upload();
  pthread_mutex_unlock(&document);
  return unused;
}

void handle_key(void) {
  pthread_mutex_lock(&document);
  pthread_mutex_unlock(&document);
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&saving, NULL, 2);
  pthread_create(&thread, NULL, autosave, NULL);
  pthread_barrier_wait(&saving);
  handle_key();
  pthread_join(thread, NULL);
}
