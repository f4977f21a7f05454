app: a.o b.o c.o d.o e.o f.o
	./generated_header 50 $@
a.o b.o c.o d.o e.o f.o: schema.h
	./generated_header 300 $@
schema.h:
	./generated_header 1500 $@
