# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# MADs between two processes of one guest. Both ends of both sides sleep.

row mad-round-trip unit=us target='>=3' icount=yes \
	title='MAD round trip, shared QP' \
	udlink='bench-echo mad mad' peer:libibumad='bench-echo umad umad'

row mad-rate unit=MAD/s target='>=2.5' icount=yes \
	title='MAD rate, 64 in flight, shared QP' \
	udlink='bench-echo -n 64 mad mad' peer:libibumad='bench-echo -n 64 umad umad'

row mad-alt-round-trip unit=us icount=yes \
	title='MAD round trip, alternate QP at both ends' \
	udlink='bench-echo mad-alt mad-alt' peer:libibumad='bench-echo umad umad'

row mad-alt-rate unit=MAD/s target='>=10' icount=yes \
	title='MAD rate, 64 in flight, alternate QP at both ends' \
	udlink='bench-echo -n 64 mad-alt mad-alt' peer:libibumad='bench-echo -n 64 umad umad'

row mad-depth unit=MAD/s target='<=1.3' \
	title='Cost per MAD with 8,192 outstanding, shared QP and default window' \
	udlink='bench-echo -n 8192 mad mad' 'peer:udlink with 64=bench-echo -n 64 mad mad'

row mad-drop-in unit=us target='>=2' icount=yes \
	title='MAD round trip of one libibumad program, on the drop-in' \
	udlink='udlink run -- bench-echo umad umad' peer:libibumad='bench-echo umad umad'

across='-d vhca0 -r vhca1'

row mad-vhca-rate unit=MAD/s target='>=2' icount=yes bed=ib setup='vhca configure' \
	title='MAD rate on vhca, 64 in flight, alternate QP, the same udlink responder on QP1' \
	udlink="bench-echo $across -n 64 mad-alt mad" peer:libibumad="bench-echo $across -n 64 umad mad"

row mad-vhca-drop-in unit=us target='>=1' icount=yes bed=ib setup='vhca configure' \
	title='MAD round trip of one libibumad program on vhca, on the drop-in' \
	udlink="udlink run -- bench-echo $across umad umad" peer:libibumad="bench-echo $across umad umad"
