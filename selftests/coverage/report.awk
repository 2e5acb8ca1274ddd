# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Reads sorted lines of FILE LINE COUNT. Prints each folder's share of lines that ran, and writes
# those that never did to the file named by "untouched".

function source(file, number,    text, count) {
	if (!((file, 1) in sources))
		while ((getline text < file) > 0)
			sources[file, ++count] = text
	return sources[file, number]
}

function show(name) {
	printf "%-26s %5d of %5d lines  %5.1f%%\n", name, ran[name], total[name], 100 * ran[name] / total[name]
}

!(($1, $2) in runs) {
	files[++lines] = $1
	numbers[lines] = $2
}

{ runs[$1, $2] += $3 }

END {
	printf "" > untouched
	for (i = 1; i <= lines; i++) {
		folder = files[i]
		sub(/\/[^\/]*$/, "", folder)
		if (!total[folder]++)
			folders[++folder_count] = folder
		total["all"]++
		if (runs[files[i], numbers[i]]) {
			ran[folder]++
			ran["all"]++
		} else {
			print files[i] ":" numbers[i] ":" source(files[i], numbers[i]) > untouched
		}
	}
	for (i = 1; i <= folder_count; i++)
		show(folders[i])
	show("all")
}
