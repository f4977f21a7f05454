// Starts slowly: it flushes each line of its log to the disk, and reads its settings a byte at a time.
#include <fcntl.h>
#include <unistd.h>

int log_file;

void log_line(void) {
  write(log_file, "loaded a plug-in\n", 17);
  fsync(log_file);
}

void load_plugins(void) {
  for (int plugin = 0; plugin < 50; plugin++) log_line();
}

void load_settings(void) {
  char byte;
  int file = open("settings.ini", O_RDONLY);
  while (read(file, &byte, 1) == 1) continue;
  close(file);
}

int main(void) {
  log_file = open("launcher.log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  load_settings();
  load_plugins();
}
