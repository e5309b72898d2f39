/* What the program and its user said during the run: messages, marks and plotted values. */
#ifndef MP_ANALYSIS_MESSAGES_H
#define MP_ANALYSIS_MESSAGES_H

#include "query/analysis/scope.h"

/* Strings last until the next row is read. */
struct mp_message_info {
    int64_t time_ns;
    const char *kind;    /* message (from the program), mark, pause or resume */
    const char *text;    /* the kind, if there is no text */
    int64_t pid, thread; /* 0 if it came from outside the program */
};

/* The scope's window, processes and threads choose among them. Marks belong to no thread. */
mp_statement *mp_messages_begin(const mp_scope *scope, GError **error);
bool mp_messages_next(mp_statement *rows, struct mp_message_info *message, GError **error);

struct mp_plot_sample {
    int64_t time_ns, pid;
    const char *name;
    double value;
};

/* The values in the scope's window and processes. */
mp_statement *mp_plot_samples_begin(const mp_scope *scope, GError **error);
bool mp_plot_samples_next(mp_statement *rows, struct mp_plot_sample *sample, GError **error);

#endif
