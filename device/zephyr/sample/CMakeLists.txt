cmake_minimum_required(VERSION 3.20)

# An application of your own gets the module from its west.yml, and needs no such line.
get_filename_component(sealtrail ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
list(APPEND EXTRA_ZEPHYR_MODULES ${sealtrail})

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(sealtrail_sample)
target_sources(app PRIVATE src/main.c)

if(CONFIG_SEALTRAIL_TLS)
    if(NOT IS_DIRECTORY "${CREDENTIALS}")
        message(FATAL_ERROR "TLS needs -DCREDENTIALS=FOLDER, a full path; see tls.conf")
    endif()
    foreach(name ca device device-key)
        generate_inc_file_for_target(app ${CREDENTIALS}/${name}.der ${ZEPHYR_BINARY_DIR}/include/generated/${name}.inc)
    endforeach()
    target_sources(app PRIVATE src/credentials.c)
endif()
