/*
 * The one byte that a member sends ahead of HTTP. It shows that the process is
 * alive, and carries the socket of the public port, which all members share: so
 * the port stays open for as long as any of them lives. With SO_REUSEPORT, a
 * stopped worker would hold its share of the connections, and one that exits
 * would reset its queue. Any thread.
 */
#pragma once

#include <stdbool.h>

/** `listener` may be -1. False if the asker has left. */
bool
handshake_send(int fd, int listener);

/** With a NULL `listener` the socket is dropped; else it is tracked, or -1. */
bool
handshake_receive(int fd, int *listener);
