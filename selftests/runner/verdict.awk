# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Judge one node's output of one test. Prints "pass" or "fail REASON" for each
# verdict. Variables: kind, status (the command's), and silent_ok for a peer
# that need not print verdicts.

function fail(reason) {
	print "fail " reason
	failures++
}

kind == "tap" && /^1\.\.[0-9]+/ { planned += substr($1, 4); plans++ }
kind == "tap" && /^Bail out!/ { fail($0) }
kind == "tap" && /^(not )?ok ([0-9]|- )/ {
	seen++
	if (/^not/ || toupper($0) ~ /# *(SKIP|TODO|XFAIL)/)
		fail($0)
	else
		print "pass"
}

kind == "gtest" && /^\[=+\] Running [0-9]+ test/ { planned += $3; plans++ }
kind == "gtest" && /\[ +OK \] .* ms\)$/ { seen++; print "pass" }
kind == "gtest" && /\[  (FAILED |SKIPPED) \] .* ms\)$/ { seen++; fail($0) }
kind == "gtest" && /YOU HAVE [0-9]+ DISABLED/ { fail($0) }

END {
	if (status == "")
		fail("it never ended")
	else if (status == "timeout")
		fail("time ran out")
	else if (status != 0 && !failures)
		fail("exit status " status)
	else if (kind == "exit")
		print "pass"
	else if (!seen && !planned && !silent_ok)
		fail("no verdicts")
	else if (seen && !plans)
		fail("no plan")
	else if (seen != planned)
		fail(planned " verdicts planned, " seen + 0 " given")
}
