// Polls a folder for reports that a child process drops there, and files them.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>
static void drop_reports(void) {
    for (int i = 0; i < 12; i++) {
        char name[64];
        usleep(300000);
        FILE *f = fopen("draft.tmp", "w");
        for (int row = 0; row < 500; row++) fprintf(f, "%d,%d\n", i, row);
        fclose(f);
        snprintf(name, sizeof name, "inbox/report%d.csv", i);
        rename("draft.tmp", name);
    }
}
static void file_reports(int journal) {
    DIR *dir = opendir("inbox");
    for (struct dirent *e; (e = readdir(dir));) {
        char to[300];
        if (e->d_name[0] == '.') continue;
        snprintf(to, sizeof to, "filed/%s", e->d_name);
        renameat(dirfd(dir), e->d_name, AT_FDCWD, to);
        dprintf(journal, "%s\n", to);
    }
    closedir(dir);
}
int main(void) {
    if (!fork()) { drop_reports(); return 0; }
    int journal = open("filed.log", O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (flock(journal, LOCK_EX | LOCK_NB)) return 1; // only one watcher at a time
    while (waitpid(-1, NULL, WNOHANG) == 0) {
        file_reports(journal);
        usleep(50000);
    }
    file_reports(journal);
    return fsync(journal);
}
