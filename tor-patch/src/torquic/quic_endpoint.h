/**
 * @file quic_endpoint.h
 * @brief Header for quic_endpoint.c.
 **/

#ifndef TORQUIC_QUIC_ENDPOINT_H
#define TORQUIC_QUIC_ENDPOINT_H

#include "torquic/quic_driver.h"

/** NULL until QUIC starts; then kept until exit, while ports come and go. */
extern const quic_driver_t *quic_driver;

bool quic_endpoint_sync(void);
bool quic_endpoint_is_listening(void);
uint16_t quic_endpoint_port(void);
void quic_endpoint_log_refusals(void);
void quic_endpoint_free_all(void);

#endif /* !defined(TORQUIC_QUIC_ENDPOINT_H) */
