/* The options that `run` and `attach` share. */
#ifndef MP_CLI_RECORDING_OPTIONS_H
#define MP_CLI_RECORDING_OPTIONS_H

#include <glib.h>
#include <stdbool.h>

extern const GOptionEntry mp_recording_options[];

/* Sets the variables that the collector reads. */
void mp_recording_options_export(void);

bool mp_recording_options_name_output(void);
bool mp_recording_options_are_quiet(void);

#endif
