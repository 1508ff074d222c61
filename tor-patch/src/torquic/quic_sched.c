/**
 * @file quic_sched.c
 * @brief Tell Tor's scheduler what QUIC links and their circuits can take.
 *
 * Three things keep a cell in its circuit's queue, where EWMA can still
 * choose: KIST's limit for the link, the room in the socket that all links
 * share, and a stream without credit. Back-pressure carries a full queue on
 * to the previous hop.
 **/

#define CHANNEL_OBJECT_PRIVATE
#include "torquic/quic_sched.h"

#include "core/or/channel.h"
#include "core/or/channeltls.h"
#include "core/or/circuitlist.h"
#include "core/or/or_circuit_st.h"
#include "core/or/or_connection_st.h"
#include "core/or/relay.h"
#include "core/or/scheduler.h"
#include "torquic/hooks.h"
#include "torquic/options.h"
#include "torquic/quic_conn.h"
#include "torquic/quic_endpoint.h"

/** A packet holds one stream's data, so circuits that took turns cell by cell
 * would fill a third of each. Five cells nearly fill two packets. */
#define CELLS_PER_TURN 5
#define FIRST_TARGET (64 << 10)

/** How full one KIST run may leave the shared socket. It settles near twice
 * what the uplink drains between runs, as Linux's byte queue limits do. */
static ssize_t target = FIRST_TARGET;
/** What is left of that in this run; meaningful only if measured. */
static ssize_t room = 0;
static bool measured = false;
/** Whether a link has had to wait for room since the last measurement. */
static bool ran_out = false;

void
quic_sched_begin_run(void)
{
  measured = false;
}

static void
measure_room(void)
{
  const ssize_t backlog = quic_driver->backlog();
  if (ran_out && backlog < target / 4)
    target = MIN(target * 2, MAX_SOCKET_BACKLOG);
  else if (backlog > target / 2)
    target -= target / 8;
  target = MAX(target, (ssize_t) torquic_get_options()->QUICSocketBacklog);
  room = target - backlog;
  measured = true;
  ran_out = false;
}

/** If <b>chan</b> is on QUIC, give KIST in bytes what it would ask a TCP
 * socket for, and return true. */
bool
quic_sched_get_window(const channel_t *chan, uint32_t *cwnd,
                      uint32_t *unacked, uint32_t *notsent)
{
  const tq_link_t link = quic_conn_link_of(chan);
  if (!link)
    return false;
  if (!measured)
    measure_room();
  const tq_window_t window = quic_driver->window(link);
  *cwnd = (uint32_t) MIN(window.cwnd, UINT32_MAX);
  *unacked = (uint32_t) MIN(window.cwnd - window.free, UINT32_MAX);
  *notsent = (uint32_t) window.unsent;
  return true;
}

/** Return true iff <b>chan</b> must wait for the shared socket to drain. */
bool
quic_sched_socket_is_full(const channel_t *chan)
{
  const bool full = measured && room <= 0 && quic_conn_link_of(chan);
  ran_out |= full;
  return full;
}

/** Return true iff the circuit that just sent <b>n_cells</b> on <b>chan</b>
 * sends another before KIST chooses again. */
bool
quic_sched_turn_goes_on(const channel_t *chan, int n_cells)
{
  return measured && n_cells < CELLS_PER_TURN && quic_conn_link_of(chan);
}

/** The scheduler wrote a cell to <b>conn</b>. */
void
quic_sched_note_cell(const or_connection_t *conn)
{
  if (measured && conn->quic)
    room -= CELL_MAX_NETWORK_SIZE;
}

/** Return true iff <b>circ</b>'s stream in direction <b>dir</b> has no
 * credit, so that the circuitmux should see no cells on it. */
bool
quic_sched_circuit_is_blocked(circuit_t *circ, cell_direction_t dir)
{
  if (!quic_driver)
    return false;
  const bool out = dir == CELL_DIRECTION_OUT;
  const tq_link_t link =
    quic_conn_link_of(out ? circ->n_chan : TO_OR_CIRCUIT(circ)->p_chan);
  return link && quic_driver->is_blocked(link,
                   out ? circ->n_circ_id : TO_OR_CIRCUIT(circ)->p_circ_id);
}

/** A circuit on <b>conn</b> ran out of credit or has some again. */
void
quic_sched_credit_changed(or_connection_t *conn, circid_t circ_id)
{
  channel_t *chan = TLS_CHAN_TO_BASE(conn->chan);
  if (!circ_id || !chan || !CHANNEL_IS_OPEN(chan))
    return;
  circuit_t *circ = circuit_get_by_circid_channel(circ_id, chan);
  if (!circ)
    return;
  const bool out = circ->n_chan == chan && circ->n_circ_id == circ_id;
  update_circuit_on_cmux(circ, out ? CELL_DIRECTION_OUT : CELL_DIRECTION_IN);
  if (channel_more_to_flush(chan))
    scheduler_channel_has_waiting_cells(chan);
}

static void
set_paused(const channel_t *chan, circid_t circ_id, bool paused)
{
  const tq_link_t link = quic_conn_link_of(chan);
  if (link)
    quic_driver->set_paused(link, circ_id, paused);
}

/** <b>circ</b>'s queue for <b>chan</b> passed its high or low water mark.
 * Stop or resume reading the stream that feeds it. At a circuit's ends Tor
 * does the same with the applications' connections. */
void
quic_sched_note_queue_full(circuit_t *circ, const channel_t *chan, bool full)
{
  if (!torquic_get_options()->QUICBackPressure || CIRCUIT_IS_ORIGIN(circ))
    return;
  const or_circuit_t *or_circ = TO_OR_CIRCUIT(circ);
  const or_circuit_t *splice = or_circ->rend_splice;
  if (chan == circ->n_chan)
    set_paused(or_circ->p_chan, or_circ->p_circ_id, full);
  else if (splice)
    set_paused(splice->p_chan, splice->p_circ_id, full);
  else
    set_paused(circ->n_chan, circ->n_circ_id, full);
}
