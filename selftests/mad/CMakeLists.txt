# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_guest_tests(agent_test flood_test input_test request_test rmpp_test rmpp_loss_test umad_test)
target_link_libraries(umad_test PRIVATE ibumad)
