/* SPDX-License-Identifier: MIT */
/* A child that does not exec, such as a data loader's worker, must not keep a channel's sockets and
 * lock: then nobody would see its parent die. */
#pragma once

#include <glib.h>

/* Has a child's copy of @fd, until cudaring_close(), replaced with /dev/null. Returns @fd, which
 * may be -1, and keeps errno. */
int cudaring_keep_from_children (int fd);
void cudaring_forget_descriptor (int fd);

/* It differs in a child from what its parent got. */
guint cudaring_count_forks (void);
