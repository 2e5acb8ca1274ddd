# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
install(FILES alerts.yml dashboard.json DESTINATION ${CMAKE_INSTALL_DATADIR}/udlink)
