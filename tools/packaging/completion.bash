# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Bash completion for udlink. Commands, options and choices come from its help.

_udlink_ports() {
	local port

	for port in /sys/class/udlink/udlink*; do
		[[ ! -e $port/ibdev ]] || echo "$(<"$port/ibdev")"
	done
}

_udlink() {
	local cur=$2 prev=$3 help option words i

	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[1]} == run && ${COMP_WORDS[i]} == -- ]] || continue
		! declare -F _command_offset >/dev/null || _command_offset $((i + 1))
		return
	done

	if ((COMP_CWORD == 1)); then
		words="--help --version $("$1" --help 2>/dev/null | sed -n '/^Subcommands/,$s/^  \([a-z]*\) .*/\1/p')"
	else
		help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep '^  -')
		[[ ! $prev =~ ^--?[[:alpha:]-]+$ ]] || option=$(grep -E -- "^  (-.,)?${prev}[ ,]" <<<"$help")
		case ${option-} in
		*' DEVICE'*) words=$(_udlink_ports) ;;
		*' COUNTERS'*) words='all none errors congestion traffic' ;;
		*' FILE'*) compopt -o default && return ;;
		*'{'*'}'*) words=${option#*\{} && words=${words%%\}*} && words=${words//,/ } ;;
		*' N '* | *' NODE'* | *' SECONDS'* | *' BYTES'* | *' PERCENT'*) return ;;
		*)
			[[ ${COMP_WORDS[1]} != compare || $cur == -* ]] || { compopt -o default && return; }
			words=$(sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p' <<<"$help")
			;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
}

complete -F _udlink udlink
