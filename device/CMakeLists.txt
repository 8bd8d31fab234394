# The signer as the target Sealtrail::sealtrail, through add_subdirectory, FetchContent or find_package.
cmake_minimum_required(VERSION 3.16)
project(Sealtrail VERSION 1.0.0 LANGUAGES C)

if(CMAKE_CROSSCOMPILING)
    set(default_scheme 1)
else()
    set(default_scheme 0)
endif()
set(SEALTRAIL_SCHEME ${default_scheme} CACHE STRING "The scheme to link: 1 flrsha, 2 lrsha, 3 esem, 4 esem2, 0 all")
set(SEALTRAIL_SUITE 0 CACHE STRING "The suite to link: 1 ascon, 2 aes-sha256, 0 both")
set(SEALTRAIL_MODE 0 CACHE STRING "The storage mode to link: 1 pipe, 2 tally, 3 outbox, 0 all")
set(SEALTRAIL_MAX_SHARES 8 CACHE STRING "The most shares that a key may have, from 2 to 8")
option(SEALTRAIL_SELF_TEST "Check the cryptography against known answers at each start" ON)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c core/crypto/*.c)
add_library(sealtrail STATIC ${core_sources})
add_library(Sealtrail::sealtrail ALIAS sealtrail)
target_compile_features(sealtrail PUBLIC c_std_99)
target_compile_options(sealtrail PRIVATE $<$<C_COMPILER_ID:GNU,Clang>:-ffunction-sections -fdata-sections>)
target_include_directories(sealtrail PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/core> $<INSTALL_INTERFACE:include/sealtrail/core>)
# These shape the structures in sealtrail.h, so whoever links the library is compiled with them too.
target_compile_definitions(sealtrail
    PUBLIC SEALTRAIL_SCHEME=${SEALTRAIL_SCHEME} SEALTRAIL_SUITE=${SEALTRAIL_SUITE} SEALTRAIL_MODE=${SEALTRAIL_MODE}
        SEALTRAIL_MAX_SHARES=${SEALTRAIL_MAX_SHARES}
    PRIVATE $<$<BOOL:${SEALTRAIL_SELF_TEST}>:SEALTRAIL_SELF_TEST>)
install(FILES core/sealtrail.h core/sealtrail_datagram.h DESTINATION include/sealtrail/core)

include(CheckSymbolExists)
check_symbol_exists(__AVR__ "" SEALTRAIL_ON_AVR)
if(SEALTRAIL_ON_AVR)
    enable_language(ASM)
    set(port avr)
    file(GLOB port_sources CONFIGURE_DEPENDS ports/avr/*.c ports/avr/kernels/*.S)
elseif(UNIX)
    set(port posix)
    set(port_sources ports/posix/sealtrail_posix.c)
endif()
if(port)
    target_sources(sealtrail PRIVATE ${port_sources})
    target_include_directories(sealtrail PUBLIC
        $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/ports/${port}> $<INSTALL_INTERFACE:include/sealtrail/ports/${port}>)
    install(FILES ports/${port}/sealtrail_${port}.h DESTINATION include/sealtrail/ports/${port})
endif()

add_library(sealtrail_conformance STATIC EXCLUDE_FROM_ALL ports/conformance/conformance.c)
add_library(Sealtrail::conformance ALIAS sealtrail_conformance)
target_include_directories(sealtrail_conformance PUBLIC ports/conformance)
target_link_libraries(sealtrail_conformance PUBLIC sealtrail)
if(port STREQUAL "posix")
    add_executable(sealtrail_conformance_host EXCLUDE_FROM_ALL ports/conformance/host_test.c)
    target_link_libraries(sealtrail_conformance_host PRIVATE sealtrail_conformance)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(SealtrailConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS sealtrail EXPORT Sealtrail ARCHIVE DESTINATION lib)
install(EXPORT Sealtrail FILE SealtrailConfig.cmake NAMESPACE Sealtrail:: DESTINATION lib/cmake/Sealtrail)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/SealtrailConfigVersion.cmake DESTINATION lib/cmake/Sealtrail)
