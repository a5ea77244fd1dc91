# As in releases 1.15.0 to 1.16.3, the name that NCCL opens is a link to a library of another soname.
lib_LTLIBRARIES = libnccl-net-ofi.la
libnccl_net_ofi_la_SOURCES = plugin.cpp
libnccl_net_ofi_la_LDFLAGS = -module -avoid-version

install-exec-hook:
	ln -sf libnccl-net-ofi.so $(DESTDIR)$(libdir)/libnccl-net.so
