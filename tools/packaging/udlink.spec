# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# "make rpm" builds this, and defines udlink_version.

# The drop-in and the provider are private. Nothing may take them for the system's libibumad.
%global __provides_exclude_from ^%{_libdir}/(udlink|libfabric)/.*$
%global debug_package %{nil}

Name:           udlink
Version:        %{udlink_version}
Release:        1%{?dist}
Summary:        InfiniBand and RoCE datagrams through shared rings
License:        GPL-2.0-only OR BSD-2-Clause
Source0:        udlink-%{version}.tar
BuildRequires:  cmake >= 3.20, ninja-build, gcc-c++, pkgconfig
BuildRequires:  cli11-devel, fmt-devel, json-devel, libfabric-devel >= 1.17, libnl3-devel, libunistring-devel
BuildRequires:  libcsv-devel, rdma-core-devel

%description
udlink is a kernel module and a thin library that carry management datagrams,
UD datagrams and reliable tagged messages for user programs.

%package dkms
Summary:        The udlink kernel module, as source for DKMS
BuildArch:      noarch
Requires:       dkms, gcc, make
Requires(pre):  /usr/sbin/groupadd

%description dkms
The module's source, which DKMS builds for each kernel, and the files that load
it at boot and give the group udlink query rights.

%package -n libudlink1
Summary:        The udlink library
Recommends:     udlink-providers

%description -n libudlink1
The shared library libudlink.

%package providers
Summary:        udlink's libfabric provider and drop-in libibumad
Requires:       libudlink1%{?_isa} = %{version}-%{release}

%description providers
The libfabric provider "udlink", and a libibumad in a private folder, which only
"udlink run" selects.

%package -n libudlink-dev
Summary:        Headers and manual for libudlink
Requires:       libudlink1%{?_isa} = %{version}-%{release}, rdma-core-devel
Provides:       libudlink-devel = %{version}-%{release}

%description -n libudlink-dev
C and C++ headers, pkg-config and CMake files, and examples.

%package tools
Summary:        The udlink command
Requires:       udlink-providers%{?_isa} = %{version}-%{release}
Recommends:     udlink-dkms

%description tools
Lists ports, shows counters, pings nodes, sweeps a fabric, and runs libibumad
and libfabric programs over udlink.

%prep
%setup -q

%build
CXXFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}" cmake -B build -G Ninja \
	-DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} -DCMAKE_SKIP_INSTALL_RPATH=ON
ninja -C build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build --strip
tools/packaging/copy-module-source %{buildroot}%{_usrsrc}/udlink-%{version}

%pre dkms
getent group udlink >/dev/null || groupadd --system udlink

# After the transaction, since an upgrade runs the old package's preun last.
%posttrans dkms
[ -e /var/lib/dkms/udlink/%{version} ] || dkms add -m udlink -v %{version}
for build in /lib/modules/*/build; do
	kernel=${build%/build}
	[ ! -e "$build/Makefile" ] || dkms install -m udlink -v %{version} -k "${kernel##*/}" ||
		echo "udlink.ko was not built for ${kernel##*/}; see /var/lib/dkms/udlink" >&2
done
[ ! -e /sys/module/udlink ] ||
	echo "When 'udlink devices' lists no process, run: modprobe -r udlink && modprobe udlink"

%preun dkms
dkms remove -m udlink -v %{version} --all || :

%postun dkms
[ "$1" != 0 ] || groupdel udlink || :

%post -n libudlink1 -p /sbin/ldconfig
%postun -n libudlink1 -p /sbin/ldconfig

%preun tools
[ "$1" != 0 ] || [ ! -d /run/systemd/system ] || systemctl disable --now udlink-sweep.service || :

%postun tools
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%files dkms
%{_usrsrc}/udlink-%{version}
%{_prefix}/lib/modules-load.d/udlink.conf
%{_prefix}/lib/sysusers.d/udlink.conf
%{_prefix}/lib/udev/rules.d/60-udlink.rules

%files -n libudlink1
%license LICENSE
%{_libdir}/libudlink.so.1*

%files providers
%{_libdir}/udlink
%dir %{_libdir}/libfabric
%{_libdir}/libfabric/libudlink-fi.so

%files -n libudlink-dev
%{_includedir}/udlink*
%{_includedir}/rdma/udlink_*.h
%{_libdir}/libudlink.so
%{_libdir}/cmake/udlink
%{_libdir}/pkgconfig/udlink.pc
%{_mandir}/man3/libudlink.3*
%{_docdir}/udlink/examples

%files tools
%{_bindir}/udlink
%{_prefix}/lib/systemd/system/udlink-sweep.service
%{_datadir}/bash-completion/completions/udlink
%{_datadir}/udlink
%{_mandir}/man1/udlink.1*
%dir %{_docdir}/udlink
%{_docdir}/udlink/*.*
