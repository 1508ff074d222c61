/* A TCP sender that writes small records from an event loop, as Tor does, and a sink to check them.
 *
 *   cell_writer ADDRESS COUNT PER_TURN PAUSE_MS LINGER_MS   print the most bytes ever queued
 *   cell_writer --sink COUNT   print the bytes read, and "intact" or "corrupt"; with 0, hang up
 *   cell_writer --sink COUNT PER_TURN   the same, read as OpenSSL does, after each record's time */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { PORT = 7002, RECORD = 536, HEADER = 5, PERIOD = 251 };

static unsigned char bytes[1 << 16];

static long must(long result) {
  if (result < 0) {
    perror("cell_writer");
    exit(1);
  }
  return result;
}

static long total;
static bool intact = true;

static long take(int peer, long most) {
  long size = read(peer, bytes, (size_t)most);
  for (long i = 0; i < size; i++)
    intact &= bytes[i] == total++ % PERIOD;
  return size;
}

static void read_records(int peer, long count, long per_turn) {
  int readable = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  struct timespec now;
  must(epoll_ctl(readable, EPOLL_CTL_ADD, peer, &event));
  must(fcntl(peer, F_SETFL, O_NONBLOCK));
  must(write(peer, "", 1));
  while (total < count * RECORD && must(epoll_wait(readable, &event, 1, -1)))
    for (long left = per_turn; left;) {
      long done = total % RECORD;
      if (take(peer, (done < HEADER ? HEADER : RECORD) - done) <= 0)
        break;
      if (total % RECORD == 0) {
        must(clock_gettime(CLOCK_MONOTONIC, &now));
        printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
        left--;
      }
    }
}

static void sink(int peer, long count, long per_turn) {
  if (per_turn)
    read_records(peer, count, per_turn);
  while (total < count * RECORD && must(take(peer, sizeof bytes)))
    ;
  printf("%ld %s\n", total, intact ? "intact" : "corrupt");
  fflush(stdout);
  if (!count)
    must(close(peer));
  sleep(3600);
}

static void write_records(int fd, long count, long per_turn, int pause_ms, int linger_ms) {
  int writable = epoll_create1(0), idle = epoll_create1(0), queued, most = 0;
  struct epoll_event event = {.events = EPOLLOUT};
  must(epoll_ctl(writable, EPOLL_CTL_ADD, fd, &event));
  must(fcntl(fd, F_SETFL, O_NONBLOCK));
  for (size_t i = 0; i < sizeof bytes; i++)
    bytes[i] = (unsigned char)(i % PERIOD);
  for (long done = 0; done < count * RECORD;) {
    long size = write(fd, bytes + done % PERIOD, (size_t)(RECORD - done % RECORD));
    if (size < 0 && errno == EAGAIN) {
      must(ioctl(fd, SIOCOUTQ, &queued));
      most = queued > most ? queued : most;
      must(epoll_wait(writable, &event, 1, -1));
    } else if ((done += must(size)) % (per_turn * RECORD) == 0 && done < count * RECORD) {
      must(epoll_wait(idle, &event, 1, pause_ms));
    }
  }
  if (linger_ms)
    must(epoll_wait(idle, &event, 1, linger_ms));
  must(close(fd));
  printf("%d\n", most);
}

int main(int argc, char **argv) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  int fd = (int)must(socket(AF_INET, SOCK_STREAM, 0));
  if ((argc == 3 || argc == 4) && !strcmp(argv[1], "--sink")) {
    must(bind(fd, (struct sockaddr *)&address, sizeof address));
    must(listen(fd, 1));
    sink((int)must(accept(fd, NULL, NULL)), atol(argv[2]), argv[3] ? atol(argv[3]) : 0);
  } else if (argc == 6 && inet_aton(argv[1], &address.sin_addr)) {
    must(connect(fd, (struct sockaddr *)&address, sizeof address));
    write_records(fd, atol(argv[2]), atol(argv[3]), atoi(argv[4]), atoi(argv[5]));
  } else {
    fputs("usage: cell_writer ADDRESS COUNT PER_TURN PAUSE_MS LINGER_MS\n"
          "       cell_writer --sink COUNT [PER_TURN]\n",
          stderr);
    return 2;
  }
  return 0;
}
