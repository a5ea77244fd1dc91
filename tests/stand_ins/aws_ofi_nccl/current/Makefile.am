lib_LTLIBRARIES = libnccl-net-ofi.la libnccl-net.la
libnccl_net_ofi_la_SOURCES = plugin.cpp
libnccl_net_ofi_la_LDFLAGS = -module -avoid-version
libnccl_net_la_SOURCES = plugin.cpp
libnccl_net_la_LDFLAGS = -module -avoid-version
