// Reads and writes files in the current folder, and prints what each kind of call returned.

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#define OUTLINED __attribute__((noinline))

static char buffer[4096];

OUTLINED static long write_plainly(void) {
  const int file = open("plain.bin", O_CREAT | O_WRONLY, 0640);
  const struct iovec parts[] = {{buffer, 10}, {buffer, 20}};
  long bytes = pwrite(file, buffer, 70, 0) + writev(file, parts, 2);
  for (int i = 0; i < 5; ++i) bytes += write(file, buffer, 1000);
  return bytes + close(file);
}

// The copy takes the place of a pipe, whose bytes are no file's.
OUTLINED static long read_through_copy(void) {
  int ends[2];
  const int file = open("plain.bin", O_RDONLY);
  if (pipe(ends) != 0 || write(ends[1], buffer, 7) != 7 || read(ends[0], buffer, 7) != 7) return -1;
  dup2(file, ends[0]);
  long bytes = 0;
  for (ssize_t got = 1; got > 0; bytes += got) got = read(ends[0], buffer, sizeof buffer);
  return bytes + close(file) + close(ends[0]) + close(ends[1]);
}

OUTLINED static long write_stream(void) {
  FILE* const stream = fopen("=text, \"odd\".txt", "w");
  long bytes = fprintf(stream, "%d %.1f\n", 12, 0.5) + 4 * (long)fwrite("abcdefg\n", 4, 2, stream);
  for (int i = 0; i < 100000; ++i) bytes += fputc('x', stream) != EOF;
  return bytes + fclose(stream);
}

OUTLINED static long read_stream(void) {
  FILE* const stream = fopen("=text, \"odd\".txt", "r");
  char word[8];
  long bytes = fscanf(stream, "%7s", word) == 1 && fgets(buffer, sizeof buffer, stream) != NULL ? 7 : -1;
  while (getc(stream) != EOF) ++bytes;
  return bytes + fclose(stream);
}

int main(void) {
  printf("%ld ", write_plainly());
  printf("%ld ", read_through_copy());
  printf("%ld ", write_stream());
  printf("%ld ", read_stream());
  printf("%d\n", open("absent", O_RDONLY) < 0 ? errno : 0);
}
