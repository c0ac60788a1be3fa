/* Finding the faces of an image in one or more passes of the network. */
#ifndef SEARCH_H
#define SEARCH_H

#include "faces.h"

struct gluonface_detector {
    network *net;
    buffer shrunk;     /* the image at a smaller size */
    face_list anchors; /* the candidates of the latest pass */
    face_list pass;    /* its faces */
    face_list found;   /* the faces of all passes */
};

/* One pass at the image's own size. The faces are left in detector->pass. */
gluonface_status search_once(gluonface_detector *detector, gluonface_image image, const gluonface_settings *settings);

/* The passes that find faces of any size. The faces are left in detector->found. */
gluonface_status search_all_sizes(gluonface_detector *detector, gluonface_image image,
                                  const gluonface_settings *settings);

#endif
