# Builds the module's own Kconfig and CMakeLists.txt for the host, on a stand-in for Zephyr.
# CONF_FILE is one of configs/. TINYCRYPT is that library's folder.
cmake_minimum_required(VERSION 3.20)
project(SealtrailOnStandIn C)

set(module ${CMAKE_CURRENT_LIST_DIR}/../../../device/zephyr)
set(dot_config ${CMAKE_BINARY_DIR}/dot.config)

# Debian's own Python has its kconfiglib. Any warning, such as of an unknown symbol, is an error.
execute_process(
    COMMAND ${CMAKE_COMMAND} -E env KCONFIG_CONFIG=${CONF_FILE} KCONFIG_WARN_UNDEF=y KCONFIG_WARN_UNDEF_ASSIGN=y
        /usr/bin/python3 -m genconfig --header-path ${CMAKE_BINARY_DIR}/autoconf.h --config-out ${dot_config}
        ${CMAKE_CURRENT_LIST_DIR}/stand-in/Kconfig
    ERROR_VARIABLE complaints RESULT_VARIABLE failed)
if(failed OR complaints)
    message(FATAL_ERROR "Kconfig: ${complaints}")
endif()
file(STRINGS ${dot_config} settings REGEX "^CONFIG_")
foreach(setting ${settings})
    string(REGEX MATCH "^([^=]+)=\"?([^\"]*)" _ ${setting})
    set(${CMAKE_MATCH_1} ${CMAKE_MATCH_2})
endforeach()

add_compile_options(-O1 -std=gnu11 -Wall -Wextra -Werror -imacros ${CMAKE_BINARY_DIR}/autoconf.h)
add_library(zephyr INTERFACE)
target_include_directories(zephyr INTERFACE stand-in)
add_library(mbedTLS INTERFACE)
target_link_libraries(mbedTLS INTERFACE mbedcrypto)

function(zephyr_include_directories)
    target_include_directories(zephyr INTERFACE ${ARGN})
endfunction()
# Objects, because Zephyr links each library whole.
function(zephyr_library_named name)
    add_library(${name} OBJECT)
    target_link_libraries(${name} PUBLIC zephyr)
endfunction()
function(zephyr_library_include_directories)
    target_include_directories(sealtrail PRIVATE ${ARGN})
endfunction()
function(zephyr_library_compile_definitions)
    target_compile_definitions(sealtrail PRIVATE ${ARGN})
endfunction()
function(zephyr_library_link_libraries)
    target_link_libraries(sealtrail PUBLIC ${ARGN})
endfunction()
function(zephyr_library_sources)
    target_sources(sealtrail PRIVATE ${ARGN})
endfunction()
function(zephyr_library_sources_ifdef option)
    if(${option})
        zephyr_library_sources(${ARGN})
    endif()
endfunction()

add_subdirectory(${module} module)
if(CONFIG_TINYCRYPT)
    zephyr_library_include_directories(${TINYCRYPT}/include)
    zephyr_library_sources(${TINYCRYPT}/src/aes_encrypt.c ${TINYCRYPT}/src/sha256.c ${TINYCRYPT}/src/utils.c)
endif()

add_library(stand_in OBJECT stand-in/kernel.c stand-in/logger.c stand-in/drivers.c)
target_link_libraries(stand_in PUBLIC zephyr pthread)
add_executable(scenarios scenarios.c)
add_executable(sample ${module}/sample/src/main.c)
foreach(program scenarios sample)
    target_link_libraries(${program} PRIVATE sealtrail stand_in)
    target_compile_definitions(${program} PRIVATE main=application_main)
endforeach()
