# Builds a firmware image from small drivers and a generated calibration header.
DRIVERS = uart spi i2c adc pwm dma rtc gpio usb can flash timer
firmware: $(DRIVERS:%=%.o) start.o
	$(CC) $^ -o $@
%.o: %.c calibration.h
	$(CC) -O1 -c $< -o $@
calibration.h: fitcurves
	./fitcurves >$@
fitcurves: firmware_build.c
	$(CC) -O1 -g $< -o $@
