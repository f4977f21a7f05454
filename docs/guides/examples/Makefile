# Unoptimised, so that these tiny functions keep their own frames. Recording needs neither that nor -g.
CFLAGS = -g -pthread
NUMBERS = 2000000
programs = words editor orders launcher gallery ticker

all: $(programs)

# A build with a serial step in its middle.
nightly: $(programs:=.test)
%.test: bundle.gz
	$(CC) -O2 -w -pthread $*.c -o $@
bundle.gz: $(programs)
	seq $(NUMBERS) > bundle
	gzip -f -9 bundle
