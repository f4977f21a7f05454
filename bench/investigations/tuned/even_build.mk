app: a.o b.o c.o d.o e.o f.o g.o h.o
	./even_build 20 $@
a.o b.o c.o d.o e.o f.o g.o h.o:
	./even_build 400 $@
