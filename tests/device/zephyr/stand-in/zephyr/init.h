/* Functions that run at boot, level by level. */
#ifndef STAND_IN_INIT_H
#define STAND_IN_INIT_H

enum stand_in_level { STAND_IN_PRE_KERNEL_1, STAND_IN_POST_KERNEL, STAND_IN_APPLICATION };

void stand_in_add_init(int (*function)(void), enum stand_in_level level);

#define SYS_INIT(function, level, priority)                                                                            \
    static __attribute__((constructor)) void function##_add(void) {                                                    \
        stand_in_add_init(function, STAND_IN_##level);                                                                 \
    }                                                                                                                  \
    extern int stand_in_semicolon

#endif
