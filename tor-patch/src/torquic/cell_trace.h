/**
 * @file cell_trace.h
 * @brief Header for cell_trace.c.
 **/

#ifndef TORQUIC_CELL_TRACE_H
#define TORQUIC_CELL_TRACE_H

#include "core/or/or.h"

void cell_trace_sent(or_connection_t *conn, uint64_t id, uint64_t offset);

#endif /* !defined(TORQUIC_CELL_TRACE_H) */
