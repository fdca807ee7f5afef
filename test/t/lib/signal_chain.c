// A module that takes over the signal of a cancel and passes it on. TAKE is the function that it does that with.
#include "postgres.h"
// The server wants the header above first.
#include <signal.h>

#include "fmgr.h"

#ifndef TAKE
#define TAKE signal
#endif

PG_MODULE_MAGIC;

static pqsigfunc old_handler;

static void pass_on(int number) { old_handler(number); }

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the name that the server looks for
void _PG_init(void) { old_handler = TAKE(SIGINT, pass_on); }
