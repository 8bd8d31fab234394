/* The shell's `sealtrail status`. It shows nothing secret, and signs nothing. */
#include "module.h"

#include <errno.h>
#include <zephyr/shell/shell.h>

static int show_status(const struct shell *shell, size_t count, char **arguments) {
    static const char *const schemes[] = {"flrsha", "lrsha", "esem", "esem2"};
    static const char *const suites[] = {"ascon", "aes-sha256"};
    static const char *const modes[] = {"pipe", "tally", "outbox"};
    const sealtrail_status status = sealtrail_zephyr_status();
    char text[SEALTRAIL_EXPLANATION_SIZE];
    st_description signer;

    ARG_UNUSED(count);
    ARG_UNUSED(arguments);
    shell_print(shell, "state:   %s", status ? sealtrail_explain(status, text, sizeof text) : "signing");
    shell_print(shell, "build:   %s, %s, %s", schemes[CONFIG_SEALTRAIL_SCHEME - 1], suites[CONFIG_SEALTRAIL_SUITE - 1],
                modes[CONFIG_SEALTRAIL_MODE - 1]);
    shell_print(shell, "backlog: %zu of %d bytes", st_backlog_used(), CONFIG_SEALTRAIL_BACKLOG_SIZE);
#ifdef CONFIG_SEALTRAIL_LOG_BACKEND
    shell_print(shell, "logger:  %s, %u queued", st_log_is_active() ? "on" : "halted", (unsigned)st_log_queued());
#endif
#ifdef CONFIG_SEALTRAIL_NETWORK
    const int error = st_network_error();
    snprintk(text, sizeof text, error ? "error %d" : "answering", error);
    shell_print(shell, "network: %s:%d, %s", CONFIG_SEALTRAIL_HOST, CONFIG_SEALTRAIL_PORT, text);
#endif
    if (st_session_describe(&signer, K_SECONDS(2))) {
        shell_error(shell, "the signer is busy, so its key and index are not shown");
        return -EAGAIN;
    }
    if (signer.index_limit) {
        bin2hex(signer.identity.device_id, sizeof signer.identity.device_id, text, sizeof text);
        shell_print(shell, "device:  %s", text);
        shell_print(shell, "index:   %u of %u", (unsigned)signer.next_index, (unsigned)signer.index_limit);
    }
    if (ST_HAS_OUTBOX && !status) {
        shell_print(shell, "outbox:  %s", signer.has_unacknowledged ? "entries wait for the gateway" : "empty");
    }
    if (signer.unsigned_drops) {
        shell_print(shell, "dropped: %u, to be signed when the outbox has room", (unsigned)signer.unsigned_drops);
    }
    return 0;
}

SHELL_STATIC_SUBCMD_SET_CREATE(commands, SHELL_CMD_ARG(status, NULL, "Show the signer's state", show_status, 1, 0),
                               SHELL_SUBCMD_SET_END);
SHELL_CMD_REGISTER(sealtrail, &commands, "Signed logging", NULL);
