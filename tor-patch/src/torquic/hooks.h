/**
 * @file hooks.h
 * @brief Everything that Tor's own files call. Each function does nothing
 *   unless its feature is on and applies to the argument.
 **/

#ifndef TORQUIC_HOOKS_H
#define TORQUIC_HOOKS_H

#include "core/or/or.h"

/* torquic_sys.c */
extern const struct subsys_fns_t sys_torquic;
struct config_mgr_t;
int torquic_validate_options(const struct config_mgr_t *mgr,
                             const or_options_t *options, char **msg);
void torquic_second_elapsed(void);

/* nodelay.c */
void nodelay_conn_opened(const or_connection_t *conn);

/* paths/ */
bool paired_predict(time_t now);
bool paired_is_reserved(const origin_circuit_t *circ);
bool paired_must_wait(const entry_connection_t *conn,
                      const origin_circuit_t *found, origin_circuit_t **own);
void *paired_choose_guard(const smartlist_t *guards);
int paired_choose_node(const smartlist_t *nodes, const double *weights,
                       int rule, bool is_guard);

/* pctcp/ */
bool pctcp_is_on(void);
void pctcp_reserve(circuit_t *circ, const channel_t *chan);
bool pctcp_waits_for_other(const circuit_t *circ, const channel_t *chan);
void pctcp_note_open(channel_t *chan);
bool pctcp_is_unlimited(const tor_addr_t *addr);

/* quic/conn.c */
bool quic_conn_try_connect(or_connection_t *conn);
void quic_conn_opened(or_connection_t *conn);
void quic_conn_free(or_connection_t *conn);

/* quic/endpoint.c */
void quic_link_key_changed(void);
size_t quic_get_total_allocation(void);
size_t quic_handle_oom(size_t bytes_to_remove);

/* quic/peers.c */
void quic_peers_advertise(char **protocols);
bool quic_peers_is_advertised(const char *protocols);

/* quic/sched.c */
bool quic_sched_get_window(const channel_t *chan, uint32_t *cwnd,
                           uint32_t *unacked, uint32_t *notsent);
bool quic_sched_circuit_is_blocked(circuit_t *circ, cell_direction_t dir);
void quic_sched_note_queue_full(circuit_t *circ, const channel_t *chan,
                                bool full);

/* quic/tls.c */
struct tor_tls_t *quic_tls_new(or_connection_t *conn, int is_server);

/* ready.c */
void ready_wake(connection_t *conn);
void ready_did_io(connection_t *conn);

/* sched/bound.c */
void bound_begin_run(void);
void bound_measure(const channel_t *chan);
bool bound_holds_back(const channel_t *chan);
bool bound_turn_goes_on(const channel_t *chan, int n_cells);
void bound_note_cell(const channel_t *chan);

/* sched/deadline.c */
struct circuitmux_policy_t;
struct circuitmux_policy_t *deadline_policy_or(
  struct circuitmux_policy_t *stock);

/* sched/first_window.c */
uint32_t first_window_ask(circuit_t *circ);
void first_window_grant(circuit_t *circ, uint32_t flags);

/* telemetry/ */
void telemetry_note_options(const struct config_mgr_t *mgr,
                            const or_options_t *options);
void telemetry_note_scheduler(const char *name);
void telemetry_note_bytes(connection_t *conn, size_t n_read, size_t n_written);
void telemetry_note_link_closed(or_connection_t *conn);
void telemetry_note_attached(channel_t *chan);
void telemetry_note_sockets(int n_open);
void telemetry_note_queued(size_t n_cells);
void telemetry_note_cell_in(const or_connection_t *conn);
void telemetry_note_cell_out(const or_connection_t *conn);
void telemetry_note_circuit_built(const circuit_t *circ);
void telemetry_note_stream(circuit_t *circ, const crypt_path_t *last_hop);
void telemetry_note_path(const entry_connection_t *conn,
                         const origin_circuit_t *circ);
void cell_trace_begin_read(circuit_t *circ, const cell_t *cell,
                           cell_direction_t dir);
void cell_trace_end_read(void);
void cell_trace_queued(circuit_t *circ, int exitward, const cell_t *cell,
                       packed_cell_t *packed);
void cell_trace_written(or_connection_t *conn, packed_cell_t *packed);
void cell_trace_flushed(or_connection_t *conn, size_t n_flushed);
struct cell_trace_t;
void cell_trace_free(struct cell_trace_t *trace);
void cell_trace_conn_free(or_connection_t *conn);
void train_circuit_free(const circuit_t *circ);

/* tls/conn.c */
void tls_conn_opened(or_connection_t *conn);
void tls_conn_release(connection_t *conn, bool flush);
size_t tls_conn_unsent(const or_connection_t *conn);
size_t workers_get_total_allocation(void);

#endif /* !defined(TORQUIC_HOOKS_H) */
