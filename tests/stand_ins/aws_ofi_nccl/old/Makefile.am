lib_LTLIBRARIES = libnccl-net.la
libnccl_net_la_SOURCES = plugin.c
libnccl_net_la_LIBADD = -lcudart
