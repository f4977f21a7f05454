// Counts the distinct words of a made-up text. Too few BUCKETS make it slow.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef BUCKETS
#define BUCKETS 64
#endif

struct word { struct word *next; char text[16]; } *table[BUCKETS];
int distinct;

unsigned hash(const char *text) {
  unsigned sum = 0;
  while (*text) sum = sum * 31 + *text++;
  return sum % BUCKETS;
}

struct word *find(const char *text) {
  for (struct word *word = table[hash(text)]; word; word = word->next)
    if (strcmp(word->text, text) == 0) return word;
  return NULL;
}

void add(const char *text) {
  struct word *word = malloc(sizeof *word);
  strcpy(word->text, text);
  word->next = table[hash(text)];
  table[hash(text)] = word;
  distinct++;
}

void read_word(char *text) { sprintf(text, "w%d", rand() % 10000); }

int main(void) {
  char text[16];
  for (int count = 0; count < 600000; count++) {
    read_word(text);
    if (!find(text)) add(text);
  }
  printf("%d distinct words\n", distinct);
}
