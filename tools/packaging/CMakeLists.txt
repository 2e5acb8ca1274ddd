# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What is installed beside the tool, the drop-in and the provider, which install themselves.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/udlink)
set(manual ${PROJECT_SOURCE_DIR}/Documentation)

install(TARGETS udlink EXPORT udlink INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/lib/udlink/include/ ${PROJECT_SOURCE_DIR}/uapi/
  TYPE INCLUDE)
install(EXPORT udlink NAMESPACE udlink:: FILE udlinkConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(udlinkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/udlinkConfigVersion.cmake DESTINATION ${package_dir})

install(FILES 60-udlink.rules DESTINATION lib/udev/rules.d)
install(FILES udlink.sysusers DESTINATION lib/sysusers.d RENAME udlink.conf)
install(FILES udlink.modules-load DESTINATION lib/modules-load.d RENAME udlink.conf)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
  RENAME udlink)
install(FILES ${manual}/man/udlink.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/man/libudlink.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(DIRECTORY ${manual}/ TYPE DOC PATTERN man EXCLUDE)

# Filled in while installing, so that one build serves any prefix.
function(install_template name folder)
  install(CODE "
    set(version ${PROJECT_VERSION})
    set(bindir ${CMAKE_INSTALL_BINDIR})
    set(libdir ${CMAKE_INSTALL_LIBDIR})
    set(includedir ${CMAKE_INSTALL_INCLUDEDIR})
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${name}.in\"
      \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/${name}\" NO_SOURCE_PERMISSIONS @ONLY)")
endfunction()

install_template(udlink.pc ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install_template(udlink-sweep.service lib/systemd/system)
