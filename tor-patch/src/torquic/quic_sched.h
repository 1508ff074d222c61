/**
 * @file quic_sched.h
 * @brief Header for quic_sched.c.
 **/

#ifndef TORQUIC_QUIC_SCHED_H
#define TORQUIC_QUIC_SCHED_H

#include "core/or/or.h"

void quic_sched_credit_changed(or_connection_t *conn, circid_t circ_id);

#endif /* !defined(TORQUIC_QUIC_SCHED_H) */
