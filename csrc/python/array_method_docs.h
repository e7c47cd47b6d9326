/* The docstrings of the Array's methods that have no function of the same name. */
#ifndef GS_PYTHON_ARRAY_METHOD_DOCS_H
#define GS_PYTHON_ARRAY_METHOD_DOCS_H

/* clang-format off */
#define DOC_TO_DEVICE \
    "Copy the array to another device.\n\n" \
    "Parameters\n----------\n" \
    "spec : str or Device\n" \
    "    The device, in any form that `gpustat.device` accepts.\n\n" \
    "Returns\n-------\n" \
    "Array\n" \
    "    A copy, or this array itself if it is on that device already.\n\n" \
    "Examples\n--------\n" \
    ">>> gs.arange(3).to_device(\"cpu\").device.spec\n" \
    "'cpu'"

#define DOC_HOST_VIEW \
    "Edit the elements as a NumPy array, inside a ``with`` block.\n\n" \
    "The elements are downloaded on entry. They are stored again on exit, even after an\n" \
    "exception. Inside the block, using this array or any view of its memory raises\n" \
    "BufferError.\n\n" \
    "Returns\n-------\n" \
    "context manager\n" \
    "    Entering it gives a writable NumPy array, which becomes read-only on exit.\n\n" \
    "Examples\n--------\n" \
    ">>> a = gs.asarray([3, 1, 2])\n" \
    ">>> with a.host_view() as values:\n" \
    "...     values.sort()\n" \
    ">>> a.numpy()\n" \
    "array([1, 2, 3])"

#define DOC_GLM \
    "Create a generalized linear model that has this array as its X.\n\n" \
    "Parameters\n----------\n" \
    "y : array_like\n" \
    "    The response.\n" \
    "family : str, default \"gaussian\"\n" \
    "    The distribution of the response.\n" \
    "**options\n" \
    "    Any other arguments of `gpustat.GLM`.\n\n" \
    "Returns\n-------\n" \
    "GLM\n" \
    "    The model, on this array's device.\n\n" \
    "Examples\n--------\n" \
    ">>> X = gs.asarray([[0.0], [1.0], [2.0]])\n" \
    ">>> np.round(X.glm([1.0, 2.0, 6.0]).fit().params, 3).tolist()\n" \
    "[0.5, 2.5]"

#define DOC_CAR \
    "Create a conditional autoregressive (CAR) model that has this array as its y.\n\n" \
    "Parameters\n----------\n" \
    "structures : Structure or sequence of Structure\n" \
    "    The neighbourhood structures, from `gpustat.car`.\n" \
    "**options\n" \
    "    Any other arguments of `gpustat.CAR`.\n\n" \
    "Returns\n-------\n" \
    "CAR\n" \
    "    The model, on this array's device.\n\n" \
    "Examples\n--------\n" \
    ">>> y = gs.random.normal(20, seed=0).cumsum()\n" \
    ">>> isinstance(y.car(gs.car.rw1(20)), gs.CAR)\n" \
    "True"

#define DOC_ITEM \
    "Download one element as a Python scalar.\n\n" \
    "Parameters\n----------\n" \
    "*index : int or tuple of int\n" \
    "    Nothing, if the array has one element. Otherwise one index into the flattened array,\n" \
    "    or an index for each axis.\n\n" \
    "Returns\n-------\n" \
    "bool, int or float\n" \
    "    The element.\n\n" \
    "Examples\n--------\n" \
    ">>> gs.asarray([[1, 2], [3, 4]]).item(1, 0)\n" \
    "3"

#define DOC_TOLIST \
    "Download the elements as nested Python lists.\n\n" \
    "Returns\n-------\n" \
    "list or scalar\n" \
    "    Lists nested as deeply as the array has axes. A 0-d array gives a scalar.\n\n" \
    "Examples\n--------\n" \
    ">>> gs.eye(2).tolist()\n" \
    "[[1.0, 0.0], [0.0, 1.0]]"

#define DOC_FILL \
    "Set every element to one value, in place.\n\n" \
    "Parameters\n----------\n" \
    "value : scalar\n" \
    "    The value, which is converted to the array's type.\n\n" \
    "Examples\n--------\n" \
    ">>> a = gs.empty(3)\n" \
    ">>> a.fill(2)\n" \
    ">>> a.numpy()\n" \
    "array([2., 2., 2.])"

#define DOC_FLATTEN \
    "Copy the elements into a vector, in C order.\n\n" \
    "Returns\n-------\n" \
    "Array\n" \
    "    The vector. Unlike the result of `ravel`, it is never a view.\n\n" \
    "Examples\n--------\n" \
    ">>> gs.asarray([[1, 2], [3, 4]]).flatten().numpy()\n" \
    "array([1, 2, 3, 4])"

#define DOC_ASTYPE \
    "Convert the elements to another type, on the same device.\n\n" \
    "A float that is outside an integer type's range saturates, and NaN becomes 0. NumPy\n" \
    "leaves both cases undefined.\n\n" \
    "Parameters\n----------\n" \
    "dtype : dtype or str\n" \
    "    The new type, as in `gpustat.asarray`.\n" \
    "copy : bool, default True\n" \
    "    If False, and the array has that type already, it is returned itself.\n\n" \
    "Returns\n-------\n" \
    "Array\n" \
    "    The converted array. Unlike in NumPy, a copy is always in C order.\n\n" \
    "Examples\n--------\n" \
    ">>> gs.asarray([1.5, 2.5]).astype(\"half\").numpy()\n" \
    "array([1.5, 2.5], dtype=float16)"

#define DOC_COPY \
    "Copy the array, on the same device.\n\n" \
    "Returns\n-------\n" \
    "Array\n" \
    "    The copy, in C order.\n\n" \
    "Examples\n--------\n" \
    ">>> a = gs.zeros(2)\n" \
    ">>> b = a.copy()\n" \
    ">>> b[0] = 1\n" \
    ">>> a.numpy()\n" \
    "array([0., 0.])"

#define DOC_NUMPY \
    "Download the elements, after waiting for any queued work that computes them.\n\n" \
    "Returns\n-------\n" \
    "numpy.ndarray\n" \
    "    A writable copy. In contrast, ``numpy.asarray(a)`` gives a read-only snapshot.\n\n" \
    "Examples\n--------\n" \
    ">>> gs.arange(3).numpy()\n" \
    "array([0, 1, 2])"
/* clang-format on */

#endif
