/* A shell with one command, which prints on standard error. */
#ifndef STAND_IN_SHELL_SHELL_H
#define STAND_IN_SHELL_SHELL_H

#include <zephyr/kernel.h>

struct shell;

typedef struct {
    const char *name;
    int (*handler)(const struct shell *shell, size_t count, char **arguments);
} stand_in_command;

#define SHELL_CMD_ARG(name, subcommands, help, handler, mandatory, optional)                                           \
    { #name, handler }
#define SHELL_SUBCMD_SET_END                                                                                           \
    { NULL, NULL }
#define SHELL_STATIC_SUBCMD_SET_CREATE(name, ...) static const stand_in_command name[] = {__VA_ARGS__}
#define SHELL_CMD_REGISTER(name, subcommands, help, handler)                                                           \
    const stand_in_command *stand_in_shell_##name = *(subcommands)
#define shell_print(shell, ...) ((void)(shell), printk(__VA_ARGS__), printk("\n"))
#define shell_error shell_print

#endif
