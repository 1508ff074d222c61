/* The conformance program's harness. A case says what happened, and holds no expected value:
 * the same program's output on Linux is the oracle. */
#ifndef CHECK_H
#define CHECK_H

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct check {
  const char *feature, *name;
  void (*run)(void);
};

/* Each list ends with an empty entry. */
extern const struct check SENDING[], RECEIVING[], STATE[], PATH[];

extern struct sockaddr_in echo;     /* a peer across a slow link with an MTU of 1,500 */
extern uint8_t pattern[1 << 17];    /* what every case sends */
extern int tx, rx;                  /* fresh UDP sockets; tx is connected to rx over loopback */
extern struct sockaddr_in rx_address;

/* Add to the case's line of output. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Say a call's result, or the name of its error. */
void outcome(long result);
/* End the case with the name of the error if a call that prepares it fails. */
long must(long result);

int udp_socket(void);
int connected_to(const struct sockaddr_in *peer);
long set_option(int fd, int level, int name, int value);
long get_option(int fd, int level, int name);
bool readable(int fd);

/* Send the start of the pattern with one control message. */
long send_with(int fd, size_t length, int level, int type, const void *data, size_t size);
long send_segments(int fd, size_t length, uint16_t segment);

/* Say the sizes of the datagrams that rx has got, as [1000x3 500], and whether they are intact. */
void arrivals(void);

#endif
