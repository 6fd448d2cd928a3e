from stillflow.public.sets import difference, intersection, size, union
