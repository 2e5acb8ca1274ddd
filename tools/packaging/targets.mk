# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make install       everything, under PREFIX and DESTDIR; the module for KDIR
# make install-user  only what lies under PREFIX, which may need no root
# make uninstall     remove what those installed under the same PREFIX and DESTDIR
# make deb, rpm      packages, in build/deb and build/rpm

PREFIX ?= /usr/local
installer = tools/packaging/install '$(DESTDIR)' '$(PREFIX)'

.PHONY: install install-user uninstall deb rpm

install: all
	@$(installer) all $(if $(wildcard $(KDIR)/Makefile),$(module_tree)/udlink.ko)

install-user: user
	@$(installer) user

uninstall:
	@$(installer) remove

deb rpm:
	@tools/packaging/make-package $@
