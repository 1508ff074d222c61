/**
 * @file options.inc
 * @brief Our torrc options, which docs/torrc.md describes. None can change
 *   while tor runs.
 **/

BEGIN_CONF_STRUCT(torquic_options_t)

CONF_VAR(QUICLink, BOOL, CFLG_IMMUTABLE, "0")
CONF_VAR(QUICAssumePeers, BOOL, CFLG_IMMUTABLE, "0")
CONF_VAR(QUICFallback, BOOL, CFLG_IMMUTABLE, "1")
CONF_VAR(QUICCongestionControl, STRING, CFLG_IMMUTABLE, "cubic")
CONF_VAR(QUICHyStart, BOOL, CFLG_IMMUTABLE, "1")
CONF_VAR(QUICBackPressure, BOOL, CFLG_IMMUTABLE, "0")
CONF_VAR(QUICStreamPerCircuit, BOOL, CFLG_IMMUTABLE, "1")
CONF_VAR(QUICMaxDatagram, POSINT, CFLG_IMMUTABLE, "1350")
CONF_VAR(QUICMaxStreams, POSINT, CFLG_IMMUTABLE, "4096")
CONF_VAR(QUICStreamWindow, MEMUNIT, CFLG_IMMUTABLE, "0")
CONF_VAR(QUICWorkers, POSINT, CFLG_IMMUTABLE, "0")
CONF_VAR(LinkTelemetryFile, FILENAME, CFLG_IMMUTABLE, NULL)
CONF_VAR(LinkTraceCells, BOOL, CFLG_IMMUTABLE, "0")

END_CONF_STRUCT(torquic_options_t)
