/* The image in flash, for which some fixed bytes stand. */
#ifndef STAND_IN_LINKER_LINKER_DEFS_H
#define STAND_IN_LINKER_LINKER_DEFS_H

extern char __rom_region_start[];
#define _flash_used ((char *)150000)

#endif
