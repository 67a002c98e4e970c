left: {enabled: true}
unused: {enabled: false}
tags: {sides: true}
given: {}
