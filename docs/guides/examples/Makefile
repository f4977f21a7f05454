# Unoptimised, so that these tiny functions keep their own frames. Recording needs neither that nor -g.
CFLAGS = -g -pthread
programs = words editor orders launcher ticker

all: $(programs)
